<?xml version='1.0' encoding='utf-8'?>
<ASAP_Annotations>
	<Annotations>
		<Annotation Name="Section 1" Type="Polygon" PartOfGroup="Tissue" Color="#00a078">
			<Coordinates>
				<Coordinate Order="0" X="150.00" Y="40.00" />
				<Coordinate Order="1" X="150.00" Y="140.00" />
				<Coordinate Order="2" X="50.00" Y="140.00" />
				<Coordinate Order="3" X="50.00" Y="40.00" />
			</Coordinates>
		</Annotation>
	</Annotations>
	<AnnotationGroups>
		<Group Name="Tissue" PartOfGroup="None" Color="#00a078">
			<Attributes />
		</Group>
	</AnnotationGroups>
</ASAP_Annotations>